"""What makes an ensemble more than a stack of networks: members that differ, and the data's choice among them."""
