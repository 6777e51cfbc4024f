"""Questions, and the scheduler that answers them. Knows nothing of Mesa or towns."""
