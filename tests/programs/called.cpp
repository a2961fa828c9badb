// Overloads, of which one throws in every fourth call.
#include <cstdio>
#include <stdexcept>

namespace shop {
struct Till {
    int total = 0;
    __attribute__((noipa)) void add(int cents) {
        if (cents % 4 == 0) throw std::range_error("no change");
        total += cents;
    }
    __attribute__((noipa)) void add(const char *item) { total += item[0]; }
};
}

int main() {
    shop::Till till;
    int caught = 0;
    for (int cents = 0; cents < 100; cents++) {
        try {
            till.add(cents);
        } catch (const std::range_error &) {
            caught++;
            till.add("tip");
        }
    }
    std::printf("%d caught\n", caught);
}
