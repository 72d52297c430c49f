"""Do items, the total score and a time limit treat groups of like ability alike?"""
