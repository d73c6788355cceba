"""What will a budget buy from the crowd of this pilot?"""
