from svmbench.core.kernels import monomial_features as monomial_features
