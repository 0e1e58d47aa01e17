"""Whether one learner beats another, on one problem or across several."""
