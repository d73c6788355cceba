"""What accuracy does a budget buy?"""

from crowdlib.theory.crowd import Crowd

__all__ = ["Crowd"]
