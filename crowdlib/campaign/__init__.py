"""Teaching, testing, allocation and aggregation in one live loop."""
