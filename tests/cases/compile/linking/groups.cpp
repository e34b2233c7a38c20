// Compile twice, once with -DMAIN, and link. What is inline exists once and is set up once: prints "1 1 1 60 1".
extern "C" int printf(const char *, ...);
inline volatile int counts[3];
inline int count(int which) { return counts[which] = counts[which] + 1; }
inline int variable = count(0);
template <class T> struct Holder { static int member; };
template <class T> int Holder<T>::member = count(1);
inline thread_local int own = count(2);
inline constexpr char text[] = "text";
struct Shape { virtual int sides() { return 3; } };
__attribute__((noinline)) inline int choose(int which) {
  static volatile int total;
  switch (which) {
  case 0: total = total + 7; [[fallthrough]];
  case 1: total = total * 3; [[fallthrough]];
  case 2: total = total ^ 5; [[fallthrough]];
  case 3: total = total - 1; [[fallthrough]];
  case 4: total = total * 4.0;
  }
  return total;
}
#ifdef MAIN
Shape *elsewhere(int);
int main(int words, char **) {
  int is_same = elsewhere(9)->sides() == Shape().sides() && own == Holder<int>::member && text[words] == 'e';
  printf("%d %d %d %d %d\n", counts[0], counts[1], counts[2], choose(words - 1), is_same);
}
#else
Shape *elsewhere(int which) {
  static Shape shape;
  return choose(which) + own + Holder<int>::member ? &shape : nullptr;
}
#endif
