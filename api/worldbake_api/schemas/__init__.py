"""The OpenAPI document, and the models that only describe replies in it. Nothing is validated against them."""
