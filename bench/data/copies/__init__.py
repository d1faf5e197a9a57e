"""Finding the images that are copies of one another: mirrored, rotated, cropped, resized or changed in tone."""
