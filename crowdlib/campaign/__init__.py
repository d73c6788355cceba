"""Teaching, testing, allocation and aggregation in one live loop."""

from crowdlib.campaign.campaign import Campaign
from crowdlib.campaign.desk import Step
from crowdlib.campaign.store import CampaignError

__all__ = ["Campaign", "CampaignError", "Step"]
