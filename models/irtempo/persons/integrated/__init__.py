"""The likelihood with persons integrated out: speed in closed form, and ability on a grid."""
