"""What is the answer, and who is reliable?"""
