"""Drawing. Every function here takes results and computes nothing."""
