"""Rounds of labelling on a live Label Studio server."""
