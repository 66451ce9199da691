"""Message passing, Gibbs sampling and the scikit-learn classes over them."""
