extern "C" int relax_grid(int value) {
    return value + 1;
}
