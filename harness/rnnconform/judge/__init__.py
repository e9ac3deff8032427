"""From an observation to a verdict: shapes, parameters, numbers, identities, causes and known bugs."""
