"""Sessions whose true causes are known: to fit the weights of answers, and to measure them."""
