"""What accuracy does a budget buy?"""
