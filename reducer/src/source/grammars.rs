//! What the passes need to know about a language: a tree-sitter grammar, the roles of its node kinds, and a few
//! spellings.

use super::tree::Role::{self, *};

pub struct Grammar {
    pub parser: fn() -> tree_sitter::Language,
    /// Node kinds, separated by spaces. Those not listed are [`Role::Other`].
    pub roles: &'static [(Role, &'static str)],
    /// The node kinds that open a scope.
    pub scopes: &'static str,
    /// Blocks are marked by indentation, and assigning to a name declares it.
    pub is_indented: bool,
    /// A block's last expression is its value.
    pub has_tail_values: bool,
    pub empty_statement: &'static str,
    /// The simplest values and types, most useful first.
    pub constants: &'static [&'static str],
    pub conditions: [&'static str; 2],
    pub types: &'static [&'static str],
    /// Templates, filled in by [`super::rewrite::fill`]: some value of a type, a variable without and with a value,
    /// and statements that only evaluate a value.
    pub zero: &'static str,
    pub declare: &'static str,
    pub define: &'static str,
    pub discards: &'static [&'static str],
    /// The last of the values that a `for` loop takes from `$value`.
    pub last_item: Option<&'static str>,
}

/// The kinds that the C, C++, CUDA, GLSL and HLSL grammars share, and their additions.
const C_ROLES: &[(Role, &str)] = &[
    (Statements, "translation_unit compound_statement declaration_list field_declaration_list enumerator_list"),
    (Statements, "case_statement preproc_if preproc_ifdef preproc_else preproc_elif"),
    (Wrapper, "expression_statement template_declaration"),
    (Function, "function_definition preproc_function_def"),
    (Parameters, "parameter_list preproc_params"),
    (Variable, "declaration field_declaration enumerator"),
    (Alias, "type_definition alias_declaration preproc_def"),
    (Record, "struct_specifier class_specifier union_specifier enum_specifier"),
    (Declarator, "init_declarator function_declarator pointer_declarator array_declarator reference_declarator"),
    (Declarator, "parenthesized_declarator"),
    (Branch, "if_statement try_statement labeled_statement namespace_definition linkage_specification"),
    (Loop, "for_statement for_range_loop while_statement do_statement switch_statement"),
    (Clause, "else_clause catch_clause"),
    (Return, "return_statement"),
    (Jump, "break_statement continue_statement"),
    (Assignment, "assignment_expression"),
    (Call, "call_expression"),
    (Arguments, "argument_list"),
    (Member, "field_expression"),
    (Index, "subscript_expression"),
    (Operator, "binary_expression unary_expression update_expression conditional_expression cast_expression"),
    (Operator, "pointer_expression comma_expression sizeof_expression new_expression lambda_expression"),
    (Primary, "parenthesized_expression compound_literal_expression"),
    (List, "initializer_list"),
    (Path, "qualified_identifier template_function template_method"),
    (Literal, "number_literal user_defined_literal string_literal char_literal true false"),
    (Name, "identifier field_identifier namespace_identifier"),
    (TypeName, "type_identifier"),
    (Type, "primitive_type sized_type_specifier template_type"),
    (Qualifier, "type_qualifier storage_class_specifier qualifiers semantics bitfield_clause hlsl_attribute"),
    (Qualifier, "layout_specification attribute_specifier attribute_declaration base_class_clause launch_bounds"),
    (Qualifier, "field_initializer_list in out inout uniform shared readonly writeonly coherent flat highp mediump"),
    (Raw, "preproc_arg"),
    (Comment, "comment"),
];

pub static CPP: Grammar = Grammar {
    // CUDA's grammar extends that of C++, which reads nearly all of C.
    parser: || tree_sitter_cuda::LANGUAGE.into(),
    roles: C_ROLES,
    scopes: "compound_statement function_definition preproc_function_def for_statement for_range_loop \
             lambda_expression",
    is_indented: false,
    has_tail_values: false,
    empty_statement: ";",
    constants: &["0", "1"],
    conditions: ["1", "0"],
    types: &["int"],
    zero: "($type){}",
    declare: "$type $name;",
    define: "$type $name = $value;",
    discards: &["$value;"],
    last_item: None,
};

pub static GLSL: Grammar = Grammar {
    parser: || tree_sitter_glsl::LANGUAGE_GLSL.into(),
    conditions: ["true", "false"],
    types: &["int", "float", "vec2"],
    zero: "$type(0)",
    ..CPP
};

pub static HLSL: Grammar =
    Grammar { parser: || tree_sitter_hlsl::LANGUAGE_HLSL.into(), types: &["int", "float"], zero: "($type)0", ..CPP };

pub static WGSL: Grammar = Grammar {
    parser: || tree_sitter_wesl::LANGUAGE.into(),
    roles: &[
        (Statements, "translation_unit compound_statement struct_body switch_body"),
        (Wrapper, "statement global_decl"),
        (Function, "function_decl"),
        (Parameters, "param_list"),
        (Variable, "variable_or_value_statement global_variable_decl global_value_decl struct_member"),
        (Alias, "type_alias_decl"),
        (Record, "struct_decl"),
        (Declarator, "function_header variable_decl"),
        (Branch, "if_statement continuing_statement"),
        (Loop, "for_statement while_statement loop_statement switch_statement"),
        (Clause, "else_clause else_if_clause"),
        (Return, "return_statement"),
        (Jump, "break_statement continue_statement break_if_statement"),
        (Assignment, "assignment_statement"),
        (Call, "call_expression func_call_statement"),
        (Arguments, "argument_list"),
        (Member, "named_component_expression"),
        (Index, "indexing_expression"),
        (Operator, "binary_expression unary_expression"),
        (Primary, "paren_expression"),
        (Literal, "int_literal float_literal bool_literal"),
        (Name, "identifier swizzle_name"),
        (Type, "type_specifier"),
        (Qualifier, "attribute"),
        (Comment, "line_comment block_comment"),
    ],
    scopes: "compound_statement function_decl for_statement",
    conditions: ["true", "false"],
    types: &["i32", "f32", "u32", "vec2f"],
    zero: "$type()",
    declare: "var $name: $type;",
    define: "var $name = $value;",
    discards: &["$value;", "_ = $value;"],
    ..CPP
};

pub static RUST: Grammar = Grammar {
    parser: || tree_sitter_rust::LANGUAGE.into(),
    roles: &[
        (Statements, "source_file block declaration_list field_declaration_list enum_variant_list match_block"),
        (Wrapper, "expression_statement"),
        (Function, "function_item function_signature_item"),
        (Parameters, "parameters closure_parameters"),
        (Variable, "let_declaration const_item static_item field_declaration enum_variant"),
        (Alias, "type_item"),
        (Record, "struct_item enum_item union_item trait_item impl_item"),
        (Import, "use_declaration"),
        (Declarator, "mut_pattern reference_pattern"),
        (Branch, "if_expression unsafe_block mod_item"),
        (Loop, "for_expression while_expression loop_expression match_expression"),
        (Clause, "else_clause"),
        (Return, "return_expression"),
        (Jump, "break_expression continue_expression"),
        (Assignment, "assignment_expression compound_assignment_expr"),
        (Call, "call_expression"),
        (Arguments, "arguments"),
        (Member, "field_expression"),
        (Index, "index_expression"),
        (Keyword, "field_initializer"),
        (Operator, "binary_expression unary_expression reference_expression type_cast_expression"),
        (Operator, "range_expression closure_expression"),
        (Primary, "parenthesized_expression struct_expression macro_invocation try_expression"),
        (List, "array_expression"),
        (Tuple, "tuple_expression tuple_pattern"),
        (Path, "scoped_identifier generic_function"),
        (Literal, "integer_literal float_literal boolean_literal string_literal char_literal"),
        (Name, "identifier field_identifier self"),
        (TypeName, "type_identifier"),
        (Type, "primitive_type generic_type reference_type array_type tuple_type pointer_type"),
        (Qualifier, "visibility_modifier mutable_specifier function_modifiers where_clause"),
        (Comment, "line_comment block_comment"),
    ],
    scopes: "block function_item function_signature_item closure_expression for_expression",
    has_tail_values: true,
    conditions: ["true", "false"],
    types: &["u8", "()"],
    zero: "loop {}",
    declare: "let mut $name: $type = loop {};",
    define: "let mut $name = $value;",
    last_item: Some("($value).into_iter().last().unwrap()"),
    ..CPP
};

pub static PYTHON: Grammar = Grammar {
    parser: || tree_sitter_python::LANGUAGE.into(),
    roles: &[
        (Statements, "module block"),
        (Wrapper, "expression_statement decorated_definition"),
        (Function, "function_definition"),
        (Parameters, "parameters lambda_parameters"),
        (Record, "class_definition"),
        (Import, "import_statement import_from_statement"),
        (Branch, "if_statement try_statement with_statement match_statement"),
        (Loop, "for_statement while_statement"),
        (Clause, "else_clause elif_clause except_clause finally_clause for_in_clause if_clause case_clause"),
        (Return, "return_statement yield"),
        (Jump, "break_statement continue_statement"),
        (Assignment, "assignment augmented_assignment"),
        (Call, "call"),
        (Arguments, "argument_list"),
        (Member, "attribute"),
        (Index, "subscript"),
        (Keyword, "keyword_argument"),
        (Operator, "binary_operator unary_operator boolean_operator comparison_operator not_operator"),
        (Operator, "conditional_expression lambda"),
        (Primary, "parenthesized_expression list_comprehension dictionary_comprehension set_comprehension"),
        (Primary, "generator_expression dictionary string"),
        (List, "list set"),
        (Tuple, "tuple expression_list pattern_list tuple_pattern"),
        (Literal, "integer float true false none"),
        (Name, "identifier"),
        (Qualifier, "decorator"),
        (Comment, "comment"),
    ],
    scopes: "function_definition lambda list_comprehension dictionary_comprehension set_comprehension \
             generator_expression",
    is_indented: true,
    has_tail_values: false,
    empty_statement: "pass",
    constants: &["0", "1"],
    conditions: ["1", "0"],
    types: &[],
    zero: "0",
    declare: "$name = 0",
    define: "$name = $value",
    discards: &["$value"],
    last_item: Some("[*$value][-1]"),
};
