"""What responses cost, one by one and added up."""
