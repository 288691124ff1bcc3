"""Networks and diffusion processes, in torch alone."""
