"""Pictures of rules and networks."""
