"""What does a frozen model lose when an input drops out?"""
