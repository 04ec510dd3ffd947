# The U-Net that model.architecture shapes. For a network of your own, see docs/extending.md.
{}
