#include "trtexec/trtexec.h"

int main(int argc, char** argv) { return ranvier::trtexec::main({argv, argv + argc}); }
