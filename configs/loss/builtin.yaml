# Cross-entropy on the mask and Huber loss on the path lengths. For your own, see docs/extending.md.
{}
