#pragma once

#include <string>
#include <string_view>

#include <idem/http/problem.hpp>

namespace shop {

inline constexpr const char* html = "text/html; charset=utf-8";

std::string checkout_page(std::string_view token, int units_in_stock);
std::string confirmation_page(std::string_view order_number, int quantity);
std::string message_page(std::string_view title, std::string_view text);

/// The guard's refusals, in words for a customer.
idem::http::Response problem_page(const idem::http::Problem& problem);

}  // namespace shop
