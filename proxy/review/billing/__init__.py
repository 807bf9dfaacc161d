"""What requests cost, given that providers charge less for a prefix that they have cached."""
