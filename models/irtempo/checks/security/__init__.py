"""Signs of copying, leaked items and help, and the list of cases that they make."""
