"""Which task gets the next label?"""
