# Hand-written x86-64 whose unwind tables are missing, wrong or out of reach. Each takes a count.
	.text
	.globl	mul_kernel
	.type	mul_kernel, @function
mul_kernel:
	pushq	%rbx
	pushq	%rbp
	pushq	%r12
	movq	%rdi, %rbx
	movl	$3, %ebp
	movl	$5, %r12d
1:	imulq	%r12, %rbp
	decq	%rbx
	jnz	1b
	movq	%rbp, %rax
	popq	%r12
	popq	%rbp
	popq	%rbx
	ret
	.size	mul_kernel, .-mul_kernel

	.globl	reduce_kernel
	.type	reduce_kernel, @function
reduce_kernel:
	xorl	%eax, %eax
	testq	%rdi, %rdi
	jnz	1f
	ret
1:	pushq	%rbp
	subq	$96, %rsp	# mostly left as earlier calls had it
	movq	%r13, 8(%rsp)
	movl	$7, %ebp
	movl	$9, %r13d
2:	imulq	%r13, %rbp
	decq	%rdi
	jnz	2b
	movq	%rbp, %rax
	movq	8(%rsp), %r13
	addq	$96, %rsp
	popq	%rbp
	ret
	.size	reduce_kernel, .-reduce_kernel

	.globl	square_many
	.type	square_many, @function
square_many:
	movq	%rdi, %rax
1:	imulq	%rax, %rax
	decq	%rdi
	jnz	1b
	ret
	.size	square_many, .-square_many

	.globl	sloppy
	.type	sloppy, @function
sloppy:
	.cfi_startproc
	pushq	$0		# a local, which the table does not tell of
1:	imulq	%rax, %rax
	decq	%rdi
	jnz	1b
	popq	%rax
	ret
	.cfi_endproc
	.size	sloppy, .-sloppy

# As OpenSSL's SHA-512: only a word below the stack pointer leads to the caller.
	.globl	mix_rounds
	.type	mix_rounds, @function
mix_rounds:
	.cfi_startproc
	movq	%rsp, %rax
	.cfi_def_cfa_register %rax
	subq	$256, %rsp
	andq	$-64, %rsp
	movq	%rax, -8(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8
1:	imulq	%rax, %rax
	decq	%rdi
	jnz	1b
	movq	-8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
	.size	mix_rounds, .-mix_rounds
	.section .note.GNU-stack, "", @progbits
