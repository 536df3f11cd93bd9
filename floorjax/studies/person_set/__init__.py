"""Does seeing the right person cut third-party false entries?"""
