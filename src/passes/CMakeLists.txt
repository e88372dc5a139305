ranvier_layer(passes ranvier_builder)
