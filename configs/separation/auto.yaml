# The backprojected path lengths, refined if the model has a refinement network; `mask_vote` for a
# model without path lengths.
{}
