ranvier_layer(plugins ranvier_ir ${CMAKE_DL_LIBS})
