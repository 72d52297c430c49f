"""Which items deserve a second look, and does the test measure one thing?"""
