"""From the records of Transform to batches of augmented images and their targets."""
