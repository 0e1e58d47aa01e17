"""Terminal reports. They show what a result holds, and compute no figure that it lacks."""
