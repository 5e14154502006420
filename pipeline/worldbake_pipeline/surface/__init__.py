"""What lies on the ground: the splat maps, soil, plants and the weather's marks."""
