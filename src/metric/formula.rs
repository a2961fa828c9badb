//! Arithmetic on names and numbers. Operators have spaces around them, as names hold `-` and `/`.

/// A formula is a list of these, in postfix order.
#[derive(Clone, Copy)]
pub enum Step<T> {
    Number(f64),
    Operand(T),
    Operator(char),
}

impl<T> Step<T> {
    pub fn try_map<U, E>(self, change: impl FnOnce(T) -> Result<U, E>) -> Result<Step<U>, E> {
        Ok(match self {
            Self::Number(number) => Step::Number(number),
            Self::Operand(operand) => Step::Operand(change(operand)?),
            Self::Operator(operator) => Step::Operator(operator),
        })
    }
}

pub fn parse(text: &str) -> Vec<Step<&str>> {
    let precedence = |operator| match operator {
        '*' | '/' => 2,
        '+' | '-' => 1,
        _ => 0,
    };
    let (mut steps, mut waiting) = (Vec::new(), Vec::new());
    for word in text.split(' ') {
        if let Ok(operator @ ('+' | '-' | '*' | '/')) = word.parse() {
            while let Some(earlier) = waiting.pop_if(|it| precedence(*it) >= precedence(operator)) {
                steps.push(Step::Operator(earlier));
            }
            waiting.push(operator);
            continue;
        }
        waiting.extend(word.matches('(').map(|_| '('));
        let operand = word.trim_matches(['(', ')']);
        steps.push(operand.parse().map_or(Step::Operand(operand), Step::Number));
        for _ in word.matches(')') {
            steps.extend(
                std::iter::from_fn(|| waiting.pop().filter(|&it| it != '(')).map(Step::Operator),
            );
        }
    }
    steps.extend(waiting.into_iter().rev().map(Step::Operator));
    steps
}

pub fn operands<T: Copy>(steps: &[Step<T>]) -> impl Iterator<Item = T> {
    steps.iter().filter_map(|step| if let &Step::Operand(it) = step { Some(it) } else { None })
}

/// `None` if it divides by zero, or an operand has no value.
pub fn evaluate<T: Copy>(steps: &[Step<T>], value: impl Fn(T) -> Option<f64>) -> Option<f64> {
    let mut stack = Vec::new();
    for &step in steps {
        let result = match step {
            Step::Number(number) => number,
            Step::Operand(operand) => value(operand)?,
            Step::Operator(operator) => {
                let (right, left): (f64, f64) = (stack.pop()?, stack.pop()?);
                match operator {
                    '+' => left + right,
                    '-' => left - right,
                    '*' => left * right,
                    _ => left / right,
                }
            }
        };
        stack.push(result.is_finite().then_some(result)?);
    }
    stack.pop()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_bind_as_usual() {
        let value = |text| evaluate(&parse(text), |name: &str| Some(name.len() as f64));
        assert_eq!(value("10 - 3 - 2 * 2 / 4"), Some(6.0));
        assert_eq!(value("2 * ((a-b + x/y=1/) / (1 + 2)) - 1e0"), Some(5.0));
        assert_eq!(value("1 / (1 / (a - b))"), None);
    }
}
