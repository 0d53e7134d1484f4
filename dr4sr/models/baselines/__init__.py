"""What a target model is read against: counts, a kernel method, MELT, and the blend with rules."""
