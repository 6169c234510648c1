//! Loading

/// Bytes in one rule file or Smeltr program. Tens of thousands of generated rules fit.
pub const MAX_SOURCE_BYTES: usize = 8 << 20;

/// Files that the Smeltr programs of one rule file import. Each is kept in memory, and watched.
pub const MAX_IMPORTED_FILES: usize = 1_000;

/// Bytes in those files, counted once for each program that imports them, since each checks its own copy.
pub const MAX_IMPORTED_BYTES: usize = 16 << 20;

/// Tokens in one Smeltr program. Its tree is far larger than its text, and no longer program would compile.
pub const MAX_TOKENS: usize = 1_500_000;

/// Levels of nesting in a rule file or Smeltr program, whose readers and checkers recurse.
pub const MAX_NESTING: usize = 256;

/// Depth of a Smeltr syntax tree, to which each link of an operator, method or `else if` chain adds a level.
/// It is also that of a rule once its functions are put in. A pass that recurses over such a tree fits in a stack of 64 MiB.
pub const MAX_TREE_DEPTH: usize = 2000;

/// Rule files that one may include, directly or not.
pub const MAX_INCLUDED_FILES: usize = 1000;

/// Bytes in those files together.
pub const MAX_INCLUDED_BYTES: usize = 32 << 20;

/// Expressions that the uses of functions, constants and named vectors stand for, in one load. Long text, patterns and programs count by their size.
pub const MAX_EXPANSION: usize = 2_000_000;

/// Arguments of one `extern`, of any mix of types. The interpreter has room for that many on its stack.
pub const MAX_EXTERN_ARGUMENTS: usize = 16;

/// Bytes in one native library, which is read into memory and copied.
pub const MAX_LIBRARY_BYTES: usize = 1 << 30;

/// Words of state for one `native!`. Every key has all of them from its first message.
pub const MAX_NATIVE_WORDS: i64 = 4096;

/// Texts of state for one `native!`.
pub const MAX_NATIVE_TEXTS: i64 = 256;

/// Timers of one `native!`. Each is a way into the rule's code.
pub const MAX_NATIVE_TIMERS: i64 = 64;

/// Errors and warnings printed for one load. The rest of those held are counted.
pub const MAX_DIAGNOSTICS_SHOWN: usize = 100;

/// Errors and warnings held for one load, so that a file of garbage cannot fill memory with them.
pub const MAX_DIAGNOSTICS_KEPT: usize = 10_000;

/// Forms in one load whose unbalanced brackets get a fix.
pub const MAX_REPAIRED_FORMS: usize = 10;

/// Tokens in such a form. A longer one gets no fix.
pub const MAX_REPAIRED_TOKENS: usize = 2000;

/// Places for the bracket that are each checked. If the indentation allows more, there is no fix.
pub const MAX_REPAIR_PLACES: usize = 64;

/// IR instructions and blocks in one rule or program, which bounds the time to compile it.
pub const MAX_FUNCTION_SIZE: usize = 220_000;

/// Those after which the rest of a rule calls the runtime for what it would otherwise do inline, such as rounding.
pub const SHORTCUTS_SIZE: usize = 20_000;

/// Those that remain in a rule, past which its machine code is made in one pass. It then runs some times slower.
pub const FULLY_OPTIMISED_SIZE: usize = 10_000;

/// Those that remain in all the rules of a file, which bounds the memory to load it. About 60,000 short rules fit.
pub const MAX_TOTAL_SIZE: usize = 4_000_000;

/// Blocks in a rule, times the values that pass among them. Past it those are kept on the stack, so that it compiles in time.
pub const LARGE_FUNCTION_SIZE: usize = 1_000_000;

/// Memory for one Smeltr program's compiled patterns and constants. Each field that it clears or merges counts as 128 bytes.
pub const MAX_PREPARED_BYTES: usize = 512 << 20;

/// Memory for all the compiled patterns of a rule file and its programs. About 3,000 large grok patterns fit.
pub const MAX_TOTAL_PATTERN_BYTES: usize = 1 << 30;

/// Smeltr calls within calls. Each is inlined, so only endless recursion comes near it.
pub const MAX_CALL_DEPTH: usize = 64;

/// Times that a Smeltr loop is checked while the types of its names settle.
pub const MAX_LOOP_PASSES: usize = 12;

/// Smeltr expressions and statements within one another, counted through calls, since lowering recurses.
pub const MAX_LOWERING_DEPTH: usize = 4096;

/// The stack of the thread that runs a command. Checking recurses as deeply as the source nests.
pub const COMMAND_STACK_BYTES: usize = 256 << 20;

/// The stack of a thread that only runs rules. The largest function and the deepest value need a few MiB.
pub const RUNNING_STACK_BYTES: usize = 16 << 20;

/// Rules in a file among which `check` looks for cycles and unheard outputs, since it compares every pair.
pub const MAX_LINTED_RULES: usize = 2000;

/// Filters in one rule.
pub const MAX_RULE_FILTERS: usize = 10_000;

/// Those that `check` and the console follow one by one to the rule's outputs. Of more, they take what all have in common.
pub const MAX_FOLLOWED_FILTERS: usize = 8;

/// Levels of blocks, lists and includes in a configuration. Real ones have about six.
pub const MAX_CONFIG_NESTING: usize = 32;

/// Files in one configuration, counting each time that one is included.
pub const MAX_CONFIG_FILES: usize = 4096;

/// The largest payload, control line or count that a configuration may ask for, as in nats-server.
pub const MAX_CONFIGURED_LIMIT: usize = 2_147_483_647;
