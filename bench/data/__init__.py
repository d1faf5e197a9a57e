"""From files to labelled images, groups and folds."""
