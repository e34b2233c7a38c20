// Exceptions, templates, virtual calls and overflow checks, around arithmetic that rules can shorten.
#include <cstdio>
#include <stdexcept>
#include <vector>

struct Shape {
  virtual ~Shape() = default;
  virtual unsigned area(unsigned scale) const = 0;
};

struct Square : Shape {
  unsigned side;
  explicit Square(unsigned side) : side(side) {}
  unsigned area(unsigned scale) const override {
    unsigned result;
    if (__builtin_mul_overflow(side * side, scale, &result))
      throw std::overflow_error("area");
    return result;
  }
};

[[gnu::noinline]] unsigned total(const std::vector<Shape *> &shapes, unsigned scale, unsigned mask) {
  unsigned sum = 0;
  for (const Shape *shape : shapes) {
    try {
      unsigned area = shape->area(scale);
      sum += (area | mask) - (area & mask);
    } catch (const std::overflow_error &) {
      sum ^= (sum | scale) - (sum & scale);
    }
  }
  return sum;
}

int main(int argc, char **) {
  Square small(3), large(60000);
  std::printf("%u\n", total({&small, &large, &small}, 6 + argc, 0x55 * argc));
}
