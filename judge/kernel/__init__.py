"""`judge.check`: checks code in the Jupyter or Colab kernel in which it has run."""
