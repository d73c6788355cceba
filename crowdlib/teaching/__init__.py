"""Should this worker be taught, tested, given work or let go?"""
