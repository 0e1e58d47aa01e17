"""Why a learner fell short: evidence from its seeds, and a check for each finding."""
