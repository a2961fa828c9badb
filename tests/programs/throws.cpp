// Exceptions through a destructor, a template, overloads and a lambda.
#include <stdexcept>

#include "spin.h"

namespace shop {
struct Basket {
    ~Basket() { sink = sink + 1; }
};

template <typename T> FRAME void refuse(T) {
    Basket basket;
    throw std::runtime_error("no");
}

FRAME void weigh(int) { spin(60); sink = 1; }
FRAME void weigh(double) { spin(60); sink = 2; }

FRAME void checkout() {
    auto total = []() __attribute__((always_inline)) { spin(60); };
    total();
    for (long end = cpu_ms() + 200; cpu_ms() < end;) {
        try {
            refuse(1);
        } catch (const std::exception &) {
        }
    }
}
}

int main() {
    shop::weigh(1);
    shop::weigh(1.0);
    shop::checkout();
    return 0;
}
