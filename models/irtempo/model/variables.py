"""Names in the PyMC model that other layers know."""

OFFSETS = {"speed_offset", "ability_offset"}
"""What NUTS moves in place of the persons who are not integrated out."""

LOCATION, DRIFT_MEAN, DRIFT_COVARIANCE = "item_location", "drift_prior_mean", "drift_prior_covariance"
"""Each item's mean given its covariates and family; and its prior given a bank from which it drifts."""

FAMILY_OFFSET, FAMILY_FACTOR = "family_offset", "family_factor"
"""A family's effect is the factor times its standard normal offset."""

UNKEPT = {LOCATION, DRIFT_MEAN, DRIFT_COVARIANCE, FAMILY_FACTOR}
"""Steps on the way to the items' prior, whose draws are never recorded."""

AUXILIARY = (
    OFFSETS
    | UNKEPT
    | {
        FAMILY_OFFSET,
        "family_correlation_root",
        "family_correlation_vine",
        "item_parameters",
        "free_item_parameters",
        "item_covariance",
        "item_correlation_root",
        "item_correlation_vine",
        "bartlett_diagonal",
        "bartlett_below",
        "correlation_share",
        "guessing_offset",
        "beta_guessing",
        "speed_residual_variance",
        "speed_slope",
        "trait_correlation_root",
        "trait_correlation_vine",
    }
)
"""Variables that only serve to build others, and that a fit does not report."""

EFFECTS = "person_effect"
"""In the full form, what terms give each person besides the traits. `Fit.predict` draws these anew."""

TESTLET_EFFECT, TESTLET_TIME_EFFECT = "testlet_effect", "testlet_time_effect"
"""Likewise, what each person has for each testlet."""

SHIFT = "item_shift"
"""What is added to each item's mean in the item domain: zeros, which an edit can make a regression."""
