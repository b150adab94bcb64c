#include <stepwell/stepwell.hpp>

int main(int argc, char** argv) { return stepwell::main(argc, argv); }
