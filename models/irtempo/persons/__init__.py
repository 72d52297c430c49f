"""The posterior of a person, given the item parameters."""
