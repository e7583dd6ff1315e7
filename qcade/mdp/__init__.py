"""The ground floor: the MDP type, its builders, the solvers, and a policy's exact return."""
