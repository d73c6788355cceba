"""Learning the crowd on the job."""
