// C++ kernel names as the text report shortens them (src/report/kernel_name.c).

const MAX_WORDS = 5;
const WORD = /[\w\u0080-\uffff]+/g;
const FUNCTION =
  /^(void )?((?:(?:\(anonymous namespace\)|<unnamed>|[\w\u0080-\uffff]*)::)*)([\w\u0080-\uffff]*)/;

// In the template arguments of nearly every kernel.
const PLUMBING = new Set(
  `array Array tuple TensorIterator TensorIteratorBase OffsetCalculator TrivialOffsetCalculator LoadWithoutCast
  StoreWithoutCast LoadWithCast StoreWithCast gpu_kernel_impl gpu_kernel_impl_nocast ReduceOp func_wrapper_t
  AUnaryFunctor BUnaryFunctor BinaryFunctor TensorListMetadata TensorListScalarListMetadata Scalar lambda
  operator instance unnamed anonymous namespace void const unsigned char int true false`.split(/\s+/),
);
const NUMBER_TYPES = new Set(
  "float double long short bool Half __half half_t BFloat16 __nv_bfloat16 bfloat16_t".split(" "),
);

/** Skips a return type such as `std::enable_if<...>::type `. */
function skipReturnType(name: string): string {
  for (let at = 0, depth = 0; at < name.length && (depth || name[at] !== "("); at++) {
    depth += Number(name[at] === "<") - Number(name[at] === ">");
    if (!depth && name.startsWith(">::type ", at)) return name.slice(at + 8);
  }
  return name;
}

/** The telling words of the template arguments that open `text`, with number types last. */
function argumentWords(text: string): string[] {
  let end = 0;
  for (let depth = 0; end < text.length; end++) {
    depth += Number(text[end] === "<") - Number(text[end] === ">");
    if (!depth) break;
  }
  const words = new Set<string>();
  for (const { 0: word, index } of text.slice(0, end).matchAll(WORD)) {
    const after = text.slice(index + word.length, index + word.length + 2);
    // NVIDIA's demangler writes "(long)2" for a constant, and "T1" for an earlier argument.
    if (/^(::|\)\d)/.test(after) || /^(\d|T\d$)/.test(word) || PLUMBING.has(word)) continue;
    if (words.add(word).size === MAX_WORDS) break;
  }
  return [...words].sort((a, b) => Number(NUMBER_TYPES.has(a)) - Number(NUMBER_TYPES.has(b)));
}

/** "vectorized_elementwise_kernel<CUDAFunctor_add, BFloat16>". What is no C++ signature stays as it is. */
export function shortKernelName(name: string): string {
  const signature = skipReturnType(name);
  const [matched, returned, namespaces, own] = FUNCTION.exec(signature) as RegExpExecArray;
  const rest = signature.slice(matched.length);
  if (!own || !(returned || namespaces || /^[<(]/.test(rest))) return name;
  const words = argumentWords(rest);
  return words.length ? `${own}<${words.join(", ")}>` : own;
}

/** The first word of `name` in which it departs from `other`. */
function difference(name: string, other: string): string {
  const isWord = (character = "") => character.search(WORD) === 0;
  let at = 0;
  while (at < name.length && name[at] === other[at]) at++;
  while (isWord(name[at - 1]) && (isWord(name[at]) || isWord(other[at]))) at--;
  return name.slice(at).match(WORD)?.[0] ?? "";
}

/** Shortens each, and adds the word that tells apart those that would read the same. */
export function shortKernelNames(names: string[]): string[] {
  const short = names.map(shortKernelName);
  for (let round = 0; round < 3; round++) {
    const twins = new Map<string, number[]>();
    for (const [index, name] of short.entries()) twins.get(name)?.push(index) ?? twins.set(name, [index]);
    for (const [first, ...others] of twins.values()) {
      if (others.length) short[first] += ` [${difference(names[first], names[others[0]])}]`;
      for (const other of others) short[other] += ` [${difference(names[other], names[first])}]`;
    }
  }
  return short;
}
