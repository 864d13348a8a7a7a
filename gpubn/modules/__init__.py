"""Module networks by the Lemon-Tree method (Bonnet et al. 2015; Srivastava 2021, chapter 5), or by Segal's."""
