"""Module networks by the Lemon-Tree method (Bonnet, Calzone and Michoel 2015; Srivastava 2021, chapter 5)."""
